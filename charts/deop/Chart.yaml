apiVersion: v2
name: deop
description: A Kubernetes operator that keeps Google Discovery Engine the way Git says
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [gitops, google-cloud, gemini-enterprise]
