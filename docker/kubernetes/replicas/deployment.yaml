apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
  labels: { postern: sidecar }
spec:
  replicas: 3
  selector:
    matchLabels: { app: orders }
  template:
    metadata:
      labels: { app: orders }
    spec:
      automountServiceAccountToken: false
      # The app stops first and Postern after it, so this is the app's 30 s and as much again for Postern.
      terminationGracePeriodSeconds: 60
      containers:
        - name: app
          image: registry.example.com/orders:1.0.0
          env:
            - { name: HOOKS_URL, value: "http://localhost:7070/hooks" }
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { cpu: "1", memory: 256Mi }
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
