image:
  # A released chart has its image here. From a source checkout, build and push the image, and put its name here.
  repository: deop
  # Empty means the chart's appVersion.
  tag: ""
  # Pins the image, in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One replica reconciles, and the others stand by.
replicaCount: 2
leaderElection:
  enabled: true

# The namespaces to manage, which must exist. RBAC is limited to them too. Empty means the whole cluster.
watchNamespaces: []
# Manage only objects that match this label selector. Use it to split a fleet over several Helm releases (shards).
selector: ""
# How often each resource is compared with its manifest.
interval: 5m
# Requests to Google per second, for each project. 0 means no limit.
rateLimit: 10
# Questions of checks and suites per minute, for each project. Set it to your quota. 0, or a rateLimit of 0, means no limit.
queryRate: 60
# How long Google may answer from the old settings after a write. A check's pass counts only after that.
settle: 30s
# How many objects are reconciled at once.
concurrency: 16
# Rollout slots: how many edits in one project may be in preflight, or live and waiting for their checks, at once.
maxUnverified: 4
# If true, a namespace can use only the projects that a ProjectAccess grants it.
requireProjectAccess: false
# obey: apply Guardrails to this release's objects.
# patrol: also scan the projects, and enforce Guardrails on all other assistants. Use it in only one shard.
# ignore: don't read Guardrails, and so need no cluster-wide access for them.
guardrails: patrol
# Pub/Sub subscriptions that carry Google's audit log, each as projects/PROJECT/subscriptions/ID.
auditSubscriptions: []
authorizations:
  # False turns off the Authorization kind, and with it all access to Secrets.
  enabled: true
logFormat: json
logLevel: info

google:
  # Use one of the next three. With none, Application Default Credentials are looked up.
  # On GKE: the Google service account that the pods act as.
  workloadIdentity: ""
  # Outside GKE: a workload identity provider, as //iam.googleapis.com/projects/NUMBER/locations/global/...
  federationAudience: ""
  # A Secret in the release's namespace that holds a credentials file.
  credentialsSecret:
    name: ""
    key: key.json
  impersonateServiceAccount: ""
  quotaProject: ""
  endpoint: ""
  answerAgentPath: ""

crds:
  # Installs the CRDs. If kubectl or another release installed them, the chart only checks that they match its own.
  # False skips both. Under Argo CD the chart can't see existing CRDs, so set this to false in all releases but one.
  install: true
rbac:
  create: true
  # Lets the view, edit and admin roles read deop's objects. With requireProjectAccess, edit and admin can also change
  # the namespaced ones.
  aggregate: true
  # With watchNamespaces, a ValidatingAdmissionPolicy keeps the operator's Role in a namespace that is being deleted
  # until deop's objects there are gone. Set it to false only if you can't create cluster-scoped objects.
  keepUntilFinalized: true
serviceAccount:
  create: true
  name: ""
  annotations: {}

# The request is for about 5,000 objects, and the limit is ample for 10,000; see docs/concepts/performance.md.
resources:
  requests: {cpu: 100m, memory: 64Mi}
  limits: {memory: 256Mi}
podDisruptionBudget:
  enabled: true
# Each is a topologyKey to spread the replicas over, where that is possible.
topologySpread: [kubernetes.io/hostname, topology.kubernetes.io/zone]

metrics:
  port: 8080
  serviceMonitor:
    enabled: false
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}

networkPolicy:
  enabled: false
  # NetworkPolicy peers that may read metrics. Empty means any.
  metricsFrom: []
  # Egress rules beside DNS, HTTPS, the API server's usual ports and the metadata server.
  extraEgress: []

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
