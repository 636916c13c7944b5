apiVersion: apps/v1
kind: Deployment
metadata:
  name: tidemark
spec:
  replicas: 2
  minReadySeconds: 10
  progressDeadlineSeconds: 4200 # the startup probe's hour, and ten minutes to place the pod and pull its image
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: tidemark}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tidemark}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9470"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would be named TIDEMARK_*, as flags are
      terminationGracePeriodSeconds: 10
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: tidemark}
      containers:
        - name: tidemark
          image: tidemark
          args: [run]
          env:
            - {name: TIDEMARK_CONFIG, value: /etc/tidemark/tidemark.yaml}
            - {name: TIDEMARK_DATABASE_URL_FILE, value: /run/secrets/tidemark/database-url}
            - {name: TIDEMARK_ADMIN_TOKEN_FILE, value: /run/secrets/tidemark/admin-token}
          ports:
            - {name: http, containerPort: 9470}
          # /readyz holds up a rollout until the new replica has reached the
          # database. It also fails while a stream stalls, so as the readiness
          # probe it would cut off pushes, the feed and the console, and block
          # node drains, whenever Horizon is down.
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 3
            failureThreshold: 1800 # an hour, in which a new projection may catch up
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 3
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 512Mi} # add 128Mi for each further stream
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/tidemark, readOnly: true}
            - {name: secrets, mountPath: /run/secrets/tidemark, readOnly: true}
      volumes:
        - name: config
          configMap: {name: tidemark}
        - name: secrets
          secret: {secretName: tidemark, defaultMode: 288} # 0440
