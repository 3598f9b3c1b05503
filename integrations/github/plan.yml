# Comments the plan on each pull request. Copy it to .github/workflows/, and set the three variables that it reads.
name: deop plan
on:
  pull_request:
    paths: ["manifests/**"]
permissions:
  contents: read
  id-token: write
  pull-requests: write
jobs:
  plan:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with: {path: head}
      - uses: actions/checkout@v4
        with:
          path: base
          ref: ${{ github.event.pull_request.base.sha }}
      - run: cargo install --locked --git "$DEOP_REPOSITORY"
        env:
          DEOP_REPOSITORY: ${{ vars.DEOP_REPOSITORY }}
      - run: deop validate -R -f head/manifests
      - id: google
        uses: google-github-actions/auth@v2
        with:
          workload_identity_provider: ${{ vars.WORKLOAD_IDENTITY_PROVIDER }}
          # It needs only the get and list permissions.
          service_account: ${{ vars.PLAN_SERVICE_ACCOUNT }}
          token_format: access_token
      - name: Plan and comment
        env:
          ACCESS_TOKEN: ${{ steps.google.outputs.access_token }}
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.html_url }}
        run: |
          printenv ACCESS_TOKEN >"$RUNNER_TEMP/token"
          mkdir -p base/manifests
          code=0
          deop plan -R -f head/manifests --base base/manifests --token-file "$RUNNER_TEMP/token" -o markdown >plan.md || code=$?
          gh pr comment "$PULL_REQUEST" --edit-last --create-if-none --body-file plan.md
          # 2 means that there are changes, which is what a pull request is for.
          [ "$code" -eq 0 ] || [ "$code" -eq 2 ]
