apiVersion: v1
kind: Service
metadata:
  name: vigil
  labels:
    app.kubernetes.io/name: vigil
spec:
  selector:
    app.kubernetes.io/name: vigil
  ports:
    - name: http
      port: 8420
      targetPort: http
