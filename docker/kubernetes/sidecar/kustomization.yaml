# Adds Postern to each Deployment, StatefulSet, DaemonSet, ReplicaSet, Job and CronJob that has the label
# `postern: sidecar`. The workload's kustomization supplies the ConfigMap `postern`; you supply the Secret `postern`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: sidecar.yaml
    target:
      labelSelector: postern=sidecar
      group: apps|batch
      kind: Deployment|StatefulSet|DaemonSet|ReplicaSet|Job|CronJob
  # That patch fills both places where a workload can keep its pod. These take out the one that its kind lacks.
  - patch: |
      - { op: remove, path: /spec/jobTemplate }
    target:
      labelSelector: postern=sidecar
      group: apps|batch
      kind: Deployment|StatefulSet|DaemonSet|ReplicaSet|Job
  - patch: |
      - { op: remove, path: /spec/template }
    target:
      labelSelector: postern=sidecar
      group: batch
      kind: CronJob
