# Search over a public website and its manuals, with a widget that its pages embed.
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: DataStore
metadata: {name: website}
spec:
  project: acme-prod
  contentConfig: PUBLIC_WEBSITE
  createAdvancedSiteSearch: true
  solutionTypes: [SOLUTION_TYPE_SEARCH]
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: TargetSite
metadata: {name: docs}
spec:
  project: acme-prod
  dataStoreRef: {name: website}
  providedUriPattern: www.example.com/docs/*
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: TargetSite
metadata: {name: drafts}
spec:
  project: acme-prod
  dataStoreRef: {name: website}
  providedUriPattern: www.example.com/docs/drafts/*
  type: EXCLUDE
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: Sitemap
metadata: {name: website}
spec:
  project: acme-prod
  dataStoreRef: {name: website}
  uri: https://www.example.com/sitemap.xml
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: Schema
metadata: {name: website}
spec:
  project: acme-prod
  dataStoreRef: {name: website}
  structSchema:
    type: object
    properties:
      section: {type: string, indexable: true}
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: DataStore
metadata: {name: manuals}
spec:
  project: acme-prod
  contentConfig: CONTENT_REQUIRED
  solutionTypes: [SOLUTION_TYPE_SEARCH]
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: SearchEngine
metadata: {name: website}
spec:
  project: acme-prod
  # Only Google's console can change the data stores of an app that has just one, so start with two.
  dataStoreRefs: [{name: website}, {name: manuals}]
  searchEngineConfig: {searchTier: SEARCH_TIER_ENTERPRISE}
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: Control
metadata: {name: guides-first}
spec:
  project: acme-prod
  engineRef: {name: website}
  boostAction:
    dataStoreRef: {name: website}
    filter: 'section: ANY("guides")'
    fixedBoost: 0.3
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: ServingConfig
metadata: {name: website}
spec:
  project: acme-prod
  engineRef: {name: website}
  id: default_search
  boostControlRefs: [{name: guides-first}]
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: CompletionConfig
metadata: {name: website}
spec:
  project: acme-prod
  dataStoreRef: {name: website}
  maxSuggestions: 5
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: WidgetConfig
metadata: {name: website}
spec:
  project: acme-prod
  engineRef: {name: website}
  accessSettings: {allowlistedDomains: [www.example.com]}
  uiSettings: {enableAutocomplete: true}
