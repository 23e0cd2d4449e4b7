apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - agent.yaml
  - agent-policy.yaml
  - agent-scope.yaml
  - claims-policy.yaml
  - csi-node.yaml
  - csi-node-policy.yaml
  - csi-sidecars.yaml
  - manager.yaml
