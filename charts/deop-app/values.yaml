# The release's name is the app's id in Google. The folder examples/ has two whole apps.

# The Google Cloud project, by id or number. Required.
project: ""
# global, us or eu. It can't be changed later.
location: global
# The name that people see. The default is the release's name.
displayName: ""

# For a new project: the version of Google's terms for data use that you accept, such as '2022-11-23'.
# Read them first, at https://cloud.google.com/retail/data-use-terms. Set this in only one release for each project.
acceptDataUseTerms: ""

# Two or more data stores, by name. Everyone who may use the app can read all their documents.
stores: {}
#  handbook:
#    files: gs://acme-handbook/*   # one address or a list; each file is a document
#    every: 24h                    # the default is to import once
#    description: Staff rules.     # tells an AI-mode app what the store is good for
#    dataStore: {}                 # more fields of the DataStore's spec
#    import: {}                    # more fields of the DocumentImport's spec
#  products:
#    table: shop.products          # [PROJECT.]DATASET.TABLE in BigQuery; each row is a document
#  spare: {}                       # an empty store

# The assistant's instructions, and the phrases that it refuses.
prompt: ""
bannedPhrases: []

# With frames, the app is an AI-mode engine, and has no assistant. Each frame covers one kind of question.
frames: []
#  - intent: TIME_OFF
#    when: The user asks about leave.
#    prompt: Quote the rule.
#    stores: [handbook]

# Questions that the app must answer well after each change, as in an Assistant's verify.checks.
checks: []
# The other fields of verify, such as strategy: Preflight. For a suite, pass --set-file verify.suite.csv=golden.csv.
verify: {}

# Nobody gets access unless they are listed.
access:
  # Members by their role on the app, such as {agentspaceUser: ['group:staff@example.com']}.
  roles: {}
  # The id of a subscription that the project has, and the people who get a seat of it.
  subscription: ""
  seats: []

# With Delete, an uninstall also deletes the app, its sessions and its documents in Google. By default they stay.
deletionPolicy: ""

# More fields of the engine's and the Assistant's spec. They override what the chart sets.
engine: {}
assistant: {}
