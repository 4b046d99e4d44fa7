apiVersion: v1
kind: Service
metadata:
  name: orders
spec:
  clusterIP: None
  selector: { app: orders }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: orders
  labels: { postern: sidecar }
spec:
  serviceName: orders
  # For more than one pod, use ../replicas.
  replicas: 1
  selector:
    matchLabels: { app: orders }
  template:
    metadata:
      labels: { app: orders }
    spec:
      automountServiceAccountToken: false
      # The app stops first and Postern after it, so this is the app's 30 s and as much again for Postern.
      terminationGracePeriodSeconds: 60
      securityContext:
        # Lets Postern write the store's volume. Any group will do.
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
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
      # The rest of this container comes from ../sidecar.
      initContainers:
        - name: postern
          volumeMounts:
            - { name: postern-store, mountPath: /var/lib/postern }
      # One claim, and not a template that makes one for each pod. Pods with a store each would both send a run with
      # the same key, and both spend a refresh token. This way a second pod finds the store in use, and does not start.
      volumes:
        - name: postern-store
          persistentVolumeClaim: { claimName: postern-store }
