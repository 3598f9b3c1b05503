# With --require-project-access, namespaces labelled team=people may manage acme-people, as its own service account.
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: ProjectAccess
metadata:
  name: people
spec:
  project: acme-people
  namespaceSelector:
    matchLabels: {team: people}
  impersonate: deop@acme-people.iam.gserviceaccount.com
  quotaProject: acme-people
