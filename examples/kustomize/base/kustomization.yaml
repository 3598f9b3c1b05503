apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [app.yaml]
components: [../../../integrations/kustomize]
configMapGenerator:
  - name: prompts
    files: [system.md]
