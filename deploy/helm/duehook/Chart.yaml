apiVersion: v2
name: duehook
description: A multi-tenant webhook scheduler, as API nodes and workers
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.31.0-0"
