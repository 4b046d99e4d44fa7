# Runs on a shared PostgreSQL store: the pods are interchangeable, and take over each other's runs.
# The Secret's `store-url` is the postgresql:// URL, and its `store-key` seals the store.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml]
components: [../sidecar]
configMapGenerator:
  - name: postern
    files: [postern.json]
    # Postern reloads a changed file, so the pods need not be replaced.
    options: { disableNameSuffixHash: true }
images:
  - { name: postern, newName: registry.example.com/postern, newTag: 0.2.0 }
