apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  labels: { postern: sidecar }
spec:
  replicas: 2
  selector:
    matchLabels: { app: shop }
  template:
    metadata:
      labels: { app: shop }
    spec:
      automountServiceAccountToken: false
      # The app stops first and Postern after it, so this is the app's 30 s and as much again for Postern.
      terminationGracePeriodSeconds: 60
      containers:
        - name: app
          image: registry.example.com/shop:1.0.0
          env:
            - { name: CRM_URL, value: "http://localhost:7070/crm" }
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { cpu: "1", memory: 256Mi }
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
