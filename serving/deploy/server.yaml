apiVersion: apps/v1
kind: Deployment
metadata:
  name: relens-server
spec:
  replicas: 2
  selector:
    matchLabels: {app: relens-server}
  template:
    metadata:
      labels: {app: relens-server}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: relens-server
          ports:
            - {name: http, containerPort: 8080}
          envFrom:
            - configMapRef: {name: relens-server}
            - secretRef: {name: relens-s3}
            - secretRef: {name: relens-api-key}
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {cpu: "2", memory: 4Gi}
          startupProbe:
            httpGet: {path: /v2/health/live, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /v2/health/live, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /v2/health/ready, port: http}
            timeoutSeconds: 5
          lifecycle:
            preStop:  # The Service goes on sending requests for a moment after the pod is told to end.
              exec: {command: [sleep, "5"]}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 1Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: relens-server
spec:
  selector: {app: relens-server}
  ports:
    - {name: http, port: 8080, targetPort: http}
