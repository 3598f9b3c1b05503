apiVersion: v2
name: deop-app
description: A whole Gemini Enterprise or AI-mode app, as objects for the deop operator
type: application
version: 0.1.0
keywords: [gitops, google-cloud, gemini-enterprise]
