# Only Postern's own container and volumes. Whatever holds for the whole pod, such as its grace period or its
# fsGroup, is the workload's to say.
# The patch's targets decide which workloads get this; the kind and name here are ignored.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template: &pod
    spec:
      initContainers:
        - name: postern
          image: postern
          # This makes it a native sidecar (Kubernetes 1.29 or later): ready before the app starts.
          restartPolicy: Always
          env:
            - { name: TMPDIR, value: /tmp }
            # For the commands of `kubectl exec`.
            - { name: POSTERN_CONFIG, value: /etc/postern/postern.json }
          # So that `kubectl describe pod` says why it did not start.
          terminationMessagePolicy: FallbackToLogsOnError
          ports:
            - { name: postern-admin, containerPort: 7071 }
          # No probe depends on an API or the store, so neither takes the app out of service.
          startupProbe:
            httpGet: { path: /readyz, port: 7071 }
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /readyz, port: 7071 }
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /healthz, port: 7071 }
            timeoutSeconds: 3
          resources:
            requests: { cpu: 20m, memory: 32Mi }
            # Twice limits.memoryBytes.
            limits: { cpu: "1", memory: 256Mi }
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
          # Whole folders, not subPath, so that a changed ConfigMap or Secret arrives without a restart.
          volumeMounts:
            - { name: postern-config, mountPath: /etc/postern, readOnly: true }
            - { name: postern-secrets, mountPath: /run/secrets/postern, readOnly: true }
            - { name: postern-spool, mountPath: /tmp }
      volumes:
        - name: postern-config
          configMap: { name: postern }
        # The files are root's, and Postern must read them with any fsGroup or none. No other container mounts them.
        - name: postern-secrets
          secret: { secretName: postern, defaultMode: 0444 }
        # Above limits.spoolBytes (4 GiB), so that Postern refuses a call before the kubelet evicts the pod.
        - name: postern-spool
          emptyDir: { sizeLimit: 5Gi }
  # A CronJob keeps its pod here instead.
  jobTemplate:
    spec:
      template: *pod
