# Postern's store. `kubectl delete -k` deletes it too, with any run that is not yet delivered.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: postern-store
spec:
  accessModes: [ReadWriteOnce]
  # The folder can reach 1.25 times runs.maxBytes (4 GiB), and a migration, rekey or repair makes a copy of it.
  resources:
    requests: { storage: 12Gi }
