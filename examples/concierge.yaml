# An AI-mode app over the data stores of helpdesk.yaml. Each frame searches one of them, through a search app.
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: AiModeEngine
metadata:
  name: concierge
spec:
  project: acme-prod
  answerAgent:
    frames:
      - verticalIntent: TIME_OFF
        verticalIntentPrompt: {instructions: The user asks about leave or holidays.}
        initialPrompt:
          instructions: Quote the rule.
          tools:
            - toolDescription: Finds the rules on leave and expenses.
              discoveryEngineSearchToolConfig: {engineRef: {name: hr}}
      - verticalIntent: IT_HELP
        verticalIntentPrompt: {instructions: The user asks about a laptop or a password.}
        initialPrompt:
          instructions: Give the next step.
          tools:
            - toolDescription: Finds help with laptops and passwords.
              discoveryEngineSearchToolConfig: {engineRef: {name: it}}
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: SearchEngine
metadata:
  name: hr
spec:
  project: acme-prod
  dataStoreRefs: [{name: hr}]
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: SearchEngine
metadata:
  name: it
spec:
  project: acme-prod
  dataStoreRefs: [{name: it}]
