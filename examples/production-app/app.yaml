# A whole Gemini Enterprise app over Jira: identity, a connector, content filters, ranking, and who may use it.
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: AclConfig
metadata: {name: eu}
spec:
  project: acme-prod
  location: eu
  idpConfig:
    idpType: THIRD_PARTY
    externalIdpConfig: {workforcePoolName: locations/global/workforcePools/acme}
---
apiVersion: v1
kind: Secret
metadata: {name: jira}
# In a real repository, seal this or take it from a secret store.
stringData: {client-secret: replace-me, refresh-token: replace-me-too}
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: DataConnector
metadata: {name: jira}
spec:
  project: acme-prod
  location: eu
  collectionDisplayName: Jira
  dataSource: jira
  refreshInterval: 86400s
  incrementalRefreshInterval: 10800s
  params: {instance_uri: 'https://jira.example.com', client_id: gemini}
  paramsFrom:
    client_secret: {secretKeyRef: {name: jira, key: client-secret}}
    refresh_token: {secretKeyRef: {name: jira, key: refresh-token}}
  entities: [{entityName: issue}, {entityName: project}]
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: SearchEngine
metadata: {name: workplace}
spec:
  project: acme-prod
  location: eu
  displayName: Workplace
  appType: APP_TYPE_INTRANET
  dataConnectorRefs: [{name: jira}]
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: ModelArmorTemplate
metadata: {name: workplace}
spec:
  project: acme-prod
  location: eu
  filterConfig:
    piAndJailbreakFilterSettings: {filterEnforcement: ENABLED, confidenceLevel: MEDIUM_AND_ABOVE}
    sdpSettings: {basicConfig: {filterEnforcement: ENABLED}}
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: Assistant
metadata: {name: workplace}
spec:
  project: acme-prod
  location: eu
  engineRef: {name: workplace}
  webGroundingType: WEB_GROUNDING_TYPE_DISABLED
  generationConfig:
    systemInstruction: {additionalSystemInstruction: 'Answer from Jira, and name the issue.'}
  customerPolicy:
    modelArmorConfig:
      userPromptTemplateRef: {name: workplace}
      responseTemplateRef: {name: workplace}
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: CannedQuery
metadata: {name: my-issues}
spec:
  project: acme-prod
  location: eu
  assistantRef: {name: workplace}
  enabled: true
  defaultTexts:
    title: My work
    suggestedPrompts: [{promptText: 'Which of my issues are due this week?'}]
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: Control
metadata: {name: tickets}
spec:
  project: acme-prod
  location: eu
  engineRef: {name: workplace}
  synonymsAction: {synonyms: [issue, ticket]}
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: ServingConfig
metadata: {name: workplace}
spec:
  project: acme-prod
  location: eu
  engineRef: {name: workplace}
  id: default_search
  synonymsControlRefs: [{name: tickets}]
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: WidgetConfig
metadata: {name: workplace}
spec:
  project: acme-prod
  location: eu
  engineRef: {name: workplace}
  accessSettings:
    enableWebApp: true
    workforceIdentityPoolProvider: locations/global/workforcePools/acme/providers/okta
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: IamGrant
metadata: {name: workplace-users}
spec:
  project: acme-prod
  location: eu
  engineRef: {name: workplace}
  role: roles/discoveryengine.agentspaceUser
  members: ['principalSet://iam.googleapis.com/locations/global/workforcePools/acme/group/staff']
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: UserStore
metadata: {name: eu}
spec:
  project: acme-prod
  location: eu
  enableLicenseAutoRegister: true
