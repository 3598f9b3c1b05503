apiVersion: discoveryengine.deop.dev/v1alpha1
kind: AiModeEngine
metadata:
  name: orders
spec:
  project: acme-prod
  location: eu
  displayName: Order support
  answerAgent:
    frames:
      - verticalIntent: TRACK_ORDER
        verticalIntentPrompt:
          instructions: The user asks where an order is.
        initialPrompt:
          instructions: Find the order, then give its shipping status.
          tools:
            - toolDescription: Searches shipments.
              discoveryEngineSearchToolConfig:
                servingConfig: projects/acme-prod/locations/eu/collections/default_collection/engines/shipments/servingConfigs/default_search
                pageSize: 10
