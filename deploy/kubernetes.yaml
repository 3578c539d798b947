# Push the image to your registry, name it below, and point your gateway at the Service.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: limbal
spec:
  selector:
    matchLabels: { app: limbal }
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    metadata:
      labels: { app: limbal }
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app: limbal }
      containers:
        - name: limbal
          image: limbal:0.7.0
          ports:
            - { name: http, containerPort: 8000 }
          env:
            # Required, so that a missing secret cannot leave the service open.
            - name: LIMBAL_API_KEYS
              valueFrom:
                secretKeyRef: { name: limbal, key: api-keys }
          resources:
            requests: { cpu: "2", memory: 2Gi }
            limits: { cpu: "2", memory: 2Gi }
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          startupProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
          lifecycle:
            preStop:
              exec: { command: [sleep, "10"] } # until the Service stops sending requests here
---
apiVersion: v1
kind: Service
metadata:
  name: limbal
spec:
  selector: { app: limbal }
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: limbal
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: limbal }
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 60 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: limbal
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: limbal }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: limbal-no-egress
spec:
  podSelector:
    matchLabels: { app: limbal }
  policyTypes: [Egress]
