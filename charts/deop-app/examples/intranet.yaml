project: acme-prod
stores:
  hr: {files: 'gs://acme-handbook/hr/*', every: 24h}
  it: {files: 'gs://acme-handbook/it/*'}
prompt: Answer from the handbook only.
access:
  roles: {agentspaceUser: ['group:staff@example.com']}
  subscription: standard
  seats: [ada@example.com, grace@example.com]
checks:
  - {name: leave, query: 'How many days of leave do I get?', expect: {contains: [28 days], cites: [leave]}}
