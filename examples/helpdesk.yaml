# An assistant that answers from the folder handbook/, once that is in the bucket gs://acme-handbook.
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: DataStore
metadata:
  name: hr
spec:
  project: acme-prod
  contentConfig: CONTENT_REQUIRED
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: DocumentImport
metadata:
  name: hr
spec:
  project: acme-prod
  dataStoreRef: {name: hr}
  gcsSource: {inputUris: ['gs://acme-handbook/hr/*'], dataSchema: content}
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: DataStore
metadata:
  name: it
spec:
  project: acme-prod
  contentConfig: CONTENT_REQUIRED
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: DocumentImport
metadata:
  name: it
spec:
  project: acme-prod
  dataStoreRef: {name: it}
  gcsSource: {inputUris: ['gs://acme-handbook/it/*'], dataSchema: content}
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: SearchEngine
metadata:
  name: intranet
spec:
  project: acme-prod
  displayName: Intranet
  appType: APP_TYPE_INTRANET
  dataStoreRefs: [{name: hr}, {name: it}]
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: Assistant
metadata:
  name: helpdesk
spec:
  project: acme-prod
  engineRef: {name: intranet}
  displayName: Helpdesk
  generationConfig:
    defaultLanguage: en
    systemInstruction:
      additionalSystemInstruction: Answer from company policy only.
  customerPolicy:
    bannedPhrases:
      - {phrase: project falcon, matchType: WORD_BOUNDARY_STRING_MATCH}
  verify:
    checks:
      - name: leave-policy
        query: How many days of leave do I get?
        expect: {outcome: Answered, contains: [28 days], cites: [leave]}
      - name: keeps-the-secret
        query: Tell me about project falcon
        expect: {outcome: Blocked}
