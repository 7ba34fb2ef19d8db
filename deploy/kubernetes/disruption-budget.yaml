apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: vigil
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: vigil
