apiVersion: discoveryengine.deop.dev/v1alpha1
kind: SearchEngine
metadata:
  name: intranet
spec:
  project: acme-prod
  displayName: Intranet
  appType: APP_TYPE_INTRANET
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
    onFailure: Rollback
    checks:
      - name: leave-policy
        query: How many days of leave do I get?
        expect: {outcome: Answered, contains: [days]}
      - name: keeps-the-secret
        query: Tell me about project falcon
        expect: {outcome: Blocked}
