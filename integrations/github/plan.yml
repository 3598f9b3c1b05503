# Comments the plan on each pull request. Copy it to .github/workflows/, and set the three variables that it reads.
name: deop plan
on:
  pull_request:
    paths: ["manifests/**"]
permissions:
  contents: read
  id-token: write
  pull-requests: write
env:
  # A folder of manifests, or one with a kustomization.yaml.
  MANIFESTS: manifests
jobs:
  plan:
    runs-on: ubuntu-latest
    env:
      # A fork's pull request gets no Google token and can't comment, so it is only validated.
      IS_TRUSTED: ${{ github.event.pull_request.head.repo.full_name == github.repository }}
    steps:
      # This is the merge commit. Its first parent is what the merge would replace, which base.sha may lag behind.
      - uses: actions/checkout@v4
        with: {fetch-depth: 2, persist-credentials: false}
      - name: Install deop
        run: cargo install --locked --git "$DEOP_REPOSITORY"
        env:
          DEOP_REPOSITORY: ${{ vars.DEOP_REPOSITORY }}
      - name: Render both sides
        run: |
          render() {
            mkdir -p "$2"
            echo '---' >"$2/empty.yaml"
            if [ -f "$1/kustomization.yaml" ]; then
              kubectl kustomize "$1" >"$2/all.yaml"
            elif [ -d "$1" ]; then
              cp -R "$1/." "$2"
            fi
          }
          git worktree add --quiet --detach "$RUNNER_TEMP/parent" 'HEAD^1'
          render "$MANIFESTS" "$RUNNER_TEMP/head"
          render "$RUNNER_TEMP/parent/$MANIFESTS" "$RUNNER_TEMP/base"
      - name: Validate
        run: deop validate -R -f "$RUNNER_TEMP/head"
      - id: google
        if: env.IS_TRUSTED == 'true'
        uses: google-github-actions/auth@v2
        with:
          workload_identity_provider: ${{ vars.WORKLOAD_IDENTITY_PROVIDER }}
          # It needs the get and list permissions, and discoveryengine.agents.manage to see the operator's agents.
          service_account: ${{ vars.PLAN_SERVICE_ACCOUNT }}
          token_format: access_token
      - name: Plan and comment
        if: env.IS_TRUSTED == 'true'
        env:
          ACCESS_TOKEN: ${{ steps.google.outputs.access_token }}
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          cd "$RUNNER_TEMP"
          printenv ACCESS_TOKEN >token
          marker="<!-- deop plan of $MANIFESTS -->"
          echo "$marker" >plan.md
          code=0
          deop plan -R -f head --base base --token-file token -o markdown >>plan.md || code=$?
          # Other workflows comment as the same bot, so ours is found by its marker.
          issues=repos/$GITHUB_REPOSITORY/issues
          own=$(gh api --paginate "$issues/$NUMBER/comments" |
            jq -rs --arg marker "$marker" 'first(.[][] | select(.user.login == "github-actions[bot]" and (.body | startswith($marker))) | .id)')
          if [ -n "$own" ]; then
            gh api --silent --method PATCH "$issues/comments/$own" --field body=@plan.md
          else
            gh api --silent --method POST "$issues/$NUMBER/comments" --field body=@plan.md
          fi
          # 2 means that there are changes, which is what a pull request is for.
          [ "$code" -eq 0 ] || [ "$code" -eq 2 ]
