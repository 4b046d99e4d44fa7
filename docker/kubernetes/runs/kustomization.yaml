# Runs for exactly one pod, which keeps its store on a volume that outlives it.
# The Secret's `store-key` seals the store.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [claim.yaml, statefulset.yaml]
components: [../sidecar]
configMapGenerator:
  - name: postern
    files: [postern.json]
    # Postern reloads a changed file, so the pods need not be replaced.
    options: { disableNameSuffixHash: true }
images:
  - { name: postern, newName: registry.example.com/postern, newTag: 0.2.0 }
