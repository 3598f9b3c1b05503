# Required settings for every assistant in a project, and a rule for its widgets. Only a cluster administrator can apply it.
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: Guardrail
metadata: {name: company}
spec:
  action: Enforce
  projects: [acme-prod]
  locations: [global, eu, us-central1]
  assistant:
    webGroundingType: WEB_GROUNDING_TYPE_DISABLED
    customerPolicy:
      bannedPhrases: [{phrase: merger}]
  rules:
    - kind: WidgetConfig
      expression: '!has(resource.accessSettings.allowPublicAccess) || !resource.accessSettings.allowPublicAccess'
      message: Widgets need a login.
