apiVersion: discoveryengine.deop.dev/v1alpha1
kind: SearchEngine
metadata:
  name: intranet
spec:
  project: set-by-overlay
  # Without id, an overlay's namePrefix would also change the engine's id in Google.
  id: intranet
  displayName: Intranet
  appType: APP_TYPE_INTRANET
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: Assistant
metadata:
  name: helpdesk
spec:
  project: set-by-overlay
  engineRef: {name: intranet}
  displayName: Helpdesk
  generationConfig:
    systemInstruction:
      additionalSystemInstructionFrom:
        configMapKeyRef: {name: prompts, key: system.md}
  verify:
    checks:
      - name: no-guessing
        query: How many days of leave do I get?
        expect: {notContains: [guess]}
