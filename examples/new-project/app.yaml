# From a project that nobody has used to people who can open an app: terms, an app, seats and roles.
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: ProjectProvision
metadata: {name: acme-prod}
spec:
  project: acme-prod
  # Read them first: https://cloud.google.com/retail/data-use-terms
  acceptDataUseTerms: true
  dataUseTermsVersion: '2022-11-23'
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: AclConfig
metadata: {name: global}
spec:
  project: acme-prod
  idpConfig: {idpType: GSUITE}
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: SearchEngine
metadata: {name: portal}
spec:
  project: acme-prod
  displayName: Portal
  appType: APP_TYPE_INTRANET
---
# For a subscription that you have bought, set id to its id, and the object adopts it.
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: LicenseConfig
metadata: {name: trial}
spec:
  project: acme-prod
  licenseCount: 50
  subscriptionTier: SUBSCRIPTION_TIER_SEARCH_AND_ASSISTANT
  subscriptionTerm: SUBSCRIPTION_TERM_ONE_MONTH
  startDate: {year: 2027, month: 1, day: 31}
  freeTrial: true
---
apiVersion: v1
kind: ConfigMap
metadata: {name: staff}
data:
  users.txt: |
    ada@example.com
    grace@example.com
    linus@example.com
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: LicenseAssignment
metadata: {name: staff}
spec:
  project: acme-prod
  licenseConfigRef: {name: trial}
  usersFrom:
    configMapKeyRef: {name: staff, key: users.txt}
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: IamGrant
metadata: {name: portal-users}
spec:
  project: acme-prod
  engineRef: {name: portal}
  role: roles/discoveryengine.agentspaceUser
  members: ['group:staff@example.com']
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: Assistant
metadata: {name: portal}
spec:
  project: acme-prod
  engineRef: {name: portal}
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: Agent
metadata: {name: payroll}
spec:
  project: acme-prod
  assistantRef: {name: portal}
  displayName: Payroll
  description: Answers questions about pay runs.
  dialogflowAgentDefinition: {dialogflowAgent: projects/acme-prod/locations/global/agents/payroll}
  sharingConfig: {scope: RESTRICTED}
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: IamGrant
metadata: {name: payroll-users}
spec:
  project: acme-prod
  agentRef: {name: payroll}
  role: roles/discoveryengine.agentUser
  members: ['group:hr@example.com']
