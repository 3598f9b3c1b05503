# The emulator, for scripts/test-cluster.sh. It listens on loopback only, so socat serves it to the cluster, with TLS.
apiVersion: apps/v1
kind: Deployment
metadata: {name: google}
spec:
  selector:
    matchLabels: {app: google}
  template:
    metadata:
      labels: {app: google}
    spec:
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: emulator
          image: localhost/deop:emulator
          imagePullPolicy: Never
          args: [emulate, --bucket=acme-handbook=/handbook]
          securityContext: &restricted
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
        - name: tls
          image: localhost/deop:emulator
          imagePullPolicy: Never
          command: [/socat, 'OPENSSL-LISTEN:8443,fork,verify=0,cert=/tls/tls.crt,key=/tls/tls.key', 'TCP:127.0.0.1:8085']
          readinessProbe:
            httpGet: {scheme: HTTPS, port: 8443, path: /emulator/settings}
            timeoutSeconds: 5
          securityContext: *restricted
          volumeMounts: [{name: tls, mountPath: /tls}]
      volumes: [{name: tls, secret: {secretName: google}}]
---
apiVersion: v1
kind: Service
metadata: {name: google}
spec:
  selector: {app: google}
  ports: [{port: 443, targetPort: 8443}]
