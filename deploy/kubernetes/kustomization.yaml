apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
  - disruption-budget.yaml
# A generated name changes with the file, so an edit rolls the pods.
configMapGenerator:
  - name: vigil
    files: [vigil.yml]
images:
  # No image is published: build the Dockerfile, push it, and name it here.
  - name: datahub-vigil
    newName: registry.example.com/datahub-vigil
    newTag: "0.1.0"
