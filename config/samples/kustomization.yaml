apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - quickstart.yaml
  - storageclasses.yaml
  # volumesnapshotclass.yaml needs the snapshot CRDs, so apply it by itself.
  # The other files each describe a whole server, and are applied instead of quickstart.yaml.
