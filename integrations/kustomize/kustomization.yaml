# Makes Kustomize follow deop's references when it renames an object.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configurations: [name-references.yaml]
