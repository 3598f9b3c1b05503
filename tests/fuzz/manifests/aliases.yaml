kind: List
items:
  - &store {apiVersion: discoveryengine.deop.dev/v1alpha1, kind: DataStore, metadata: {name: a}, spec: {project: p, extraFields: {a: [1.5, "x"]}}}
  - {<<: *store, metadata: {name: b, labels: {team: hr}}}
