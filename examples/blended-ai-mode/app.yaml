# An AI-mode app that searches two data stores in turn, and keeps conversations in a reasoning engine.
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: AiModeEngine
metadata:
  name: support
spec:
  project: acme-prod
  displayName: Support
  dataStoreRefs: [{name: company-policy}, {name: regional-offices}]
  reasoningEngineRef: {name: support-sessions}
  answerAgent:
    frames:
      - verticalIntent: TRACK_ORDER
        verticalIntentPrompt:
          instructions: The user asks where an order is, or when it will arrive.
        initialPrompt:
          instructions: |
            First find the office that ships the order.
            Then look up the delivery rules that apply to that office.
          tools:
            - toolDescription: Finds offices, and the regions that they ship to.
              discoveryEngineSearchToolConfig:
                engineRef: {name: regional-offices}
                pageSize: 5
            - toolDescription: Finds company rules on delivery and returns.
              discoveryEngineSearchToolConfig:
                engineRef: {name: company-policy}
  verify:
    checks:
      - name: uses-both-sources
        query: Where is my order from the Osaka office?
        expect: {cites: [company-policy, regional-offices]}
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: ReasoningEngine
metadata:
  name: support-sessions
spec:
  project: acme-prod
  location: us-central1
  grantDiscoveryEngineAccess: true
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: SearchEngine
metadata:
  name: company-policy
spec:
  project: acme-prod
  # Only Google's console can change the data stores of an app that has just one, so start with two.
  dataStoreRefs: [{name: company-policy}, {name: acronyms}]
  searchEngineConfig: {searchAddOns: [SEARCH_ADD_ON_LLM]}
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: DataStore
metadata:
  name: company-policy
spec:
  project: acme-prod
  contentConfig: CONTENT_REQUIRED
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: SearchEngine
metadata:
  name: regional-offices
spec:
  project: acme-prod
  dataStoreRefs: [{name: regional-offices}, {name: acronyms}]
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: DataStore
metadata:
  name: regional-offices
spec:
  project: acme-prod
  contentConfig: CONTENT_REQUIRED
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: DocumentImport
metadata:
  name: company-policy
spec:
  project: acme-prod
  dataStoreRef: {name: company-policy}
  gcsSource: {inputUris: ['gs://acme-support/policy/*'], dataSchema: content}
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: DocumentImport
metadata:
  name: regional-offices
spec:
  project: acme-prod
  dataStoreRef: {name: regional-offices}
  gcsSource: {inputUris: ['gs://acme-support/offices/*'], dataSchema: content}
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: DataStore
metadata:
  name: acronyms
spec:
  project: acme-prod
  contentConfig: CONTENT_REQUIRED
