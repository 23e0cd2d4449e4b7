apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - agent.yaml
  - csi-driver.yaml
  - csi-node.yaml
  - manager.yaml
