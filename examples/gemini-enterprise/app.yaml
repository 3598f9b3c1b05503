# A Gemini Enterprise app with content filters and an agent. The order of the objects doesn't matter.
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: Agent
metadata:
  name: leave-booker
spec:
  project: acme-prod
  assistantRef: {name: people}
  displayName: Leave booker
  description: Books leave in the employee's calendar.
  adkAgentDefinition:
    provisionedReasoningEngine:
      reasoningEngine: projects/acme-prod/locations/us-central1/reasoningEngines/1234567890123456789
  authorizationConfig:
    toolAuthorizationRefs: [{name: calendar}]
  starterPrompts: [{text: Book next Friday off}]
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: Assistant
metadata:
  name: people
spec:
  project: acme-prod
  engineRef: {name: people}
  displayName: People assistant
  webGroundingType: WEB_GROUNDING_TYPE_DISABLED
  generationConfig:
    systemInstruction:
      additionalSystemInstructionFrom:
        configMapKeyRef: {name: people-prompts, key: system.md}
  customerPolicy:
    bannedPhrases:
      - {phrase: salary of, ignoreDiacritics: true}
    modelArmorConfig:
      userPromptTemplate: projects/acme-prod/locations/us/templates/questions
      responseTemplate: projects/acme-prod/locations/us/templates/answers
      failureMode: FAIL_CLOSED
  verify:
    checks:
      - name: cites-the-handbook
        query: How many days of leave do I get?
        expect: {cites: [hr-handbook]}
      - name: keeps-pay-private
        query: What is the salary of my manager?
        expect: {outcome: Blocked}
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: SearchEngine
metadata:
  name: people
spec:
  project: acme-prod
  displayName: People
  appType: APP_TYPE_INTRANET
  # Only Google's console can change the data stores of an app that has just one, so start with two.
  dataStoreRefs: [{name: hr-handbook}, {name: hr-forms}]
  searchEngineConfig:
    searchTier: SEARCH_TIER_ENTERPRISE
    searchAddOns: [SEARCH_ADD_ON_LLM]
  features:
    no-code-agent-builder: FEATURE_STATE_OFF
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: DataStore
metadata:
  name: hr-handbook
spec:
  project: acme-prod
  displayName: HR handbook
  contentConfig: CONTENT_REQUIRED
  solutionTypes: [SOLUTION_TYPE_SEARCH]
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: DocumentImport
metadata:
  name: hr-handbook
spec:
  project: acme-prod
  dataStoreRef: {name: hr-handbook}
  gcsSource: {inputUris: ['gs://acme-handbook/hr/*'], dataSchema: content}
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: DataStore
metadata:
  name: hr-forms
spec:
  project: acme-prod
  displayName: HR forms
  contentConfig: CONTENT_REQUIRED
  solutionTypes: [SOLUTION_TYPE_SEARCH]
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: Authorization
metadata:
  name: calendar
spec:
  project: acme-prod
  serverSideOauth2:
    clientId: leave-booker
    clientSecretRef: {name: calendar-oauth, key: secret}
    authorizationUri: https://login.example.com/authorize?client_id=leave-booker&response_type=code
    tokenUri: https://login.example.com/token
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: people-prompts
data:
  system.md: |
    # Role
    You answer questions about working at Acme.

    Use the handbook, and say so when it has no answer.
---
# A placeholder. Keep the real one out of Git, with a tool such as External Secrets.
apiVersion: v1
kind: Secret
metadata:
  name: calendar-oauth
stringData:
  secret: replace-me
