# Both environments in one Argo CD Application. Production syncs only once development is Ready, checks included.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../dev, ../prod]
patches:
  - target: {name: prod-.*}
    patch: |
      apiVersion: any
      kind: any
      metadata:
        name: any
        annotations: {argocd.argoproj.io/sync-wave: "1"}
