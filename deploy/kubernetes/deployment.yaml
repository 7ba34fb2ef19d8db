apiVersion: apps/v1
kind: Deployment
metadata:
  name: vigil
  labels:
    app.kubernetes.io/name: vigil
spec:
  replicas: 3
  selector:
    matchLabels:
      app.kubernetes.io/name: vigil
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  template:
    metadata:
      labels:
        app.kubernetes.io/name: vigil
    spec:
      automountServiceAccountToken: false
      # A Service named vigil-http would otherwise set VIGIL_HTTP_PORT to a URL.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: vigil
      containers:
        - name: vigil
          image: datahub-vigil
          env:
            - name: VIGIL_CONFIG
              value: /etc/vigil/vigil.yml
          envFrom:
            - secretRef:
                name: vigil
          ports:
            - name: http
              containerPort: 8420
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 4
          lifecycle:
            preStop:
              # Lets the Service stop sending requests before the port closes.
              exec:
                command: [sleep, "5"]
          resources:
            requests: { cpu: 250m, memory: 384Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: config, mountPath: /etc/vigil, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: config
          configMap:
            name: vigil
        - name: tmp
          emptyDir: {}
