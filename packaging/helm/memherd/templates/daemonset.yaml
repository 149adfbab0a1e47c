{{- $kernel := dict "cgroups" "/sys/fs/cgroup" "mm" "/sys/kernel/mm" "debugfs" "/sys/kernel/debug" "tracefs" "/sys/kernel/tracing" }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "memherd.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "memherd.labels" . | nindent 6 }}
  # The old pod hands its settings over if the new one is already waiting, and else undoes them.
  updateStrategy:
    rollingUpdate: {maxSurge: 10%, maxUnavailable: 0}
  minReadySeconds: 10
  template:
    metadata:
      labels: {{- include "memherd.labels" . | nindent 8 }}
      annotations:
        kubectl.kubernetes.io/default-container: memherd
        prometheus.io/scrape: "true"
        prometheus.io/port: {{ quote .Values.metrics.port }}
        prometheus.io/path: /metrics.txt
    spec:
      serviceAccountName: {{ .Release.Name }}
      hostPID: true
      enableServiceLinks: false
      # To undo all, it may have to move pages back for 30 s.
      terminationGracePeriodSeconds: 60
      priorityClassName: {{ quote .Values.priorityClassName }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      containers:
        - name: memherd
          image: {{ quote .Values.image }}
          args: [run, --config, /etc/memherd/memherd.conf, --kubernetes-node, $(NODE)]
          env:
            - name: NODE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          resources: {{ toJson .Values.resources }}
          securityContext: {{- include "memherd.privileges" . | nindent 12 }}
          # A pod that waits to take over goes by the status of the one that runs.
          startupProbe:
            exec: {command: [memherd, status]}
            periodSeconds: 5
            timeoutSeconds: 30
            failureThreshold: 60
          # The daemon publishes once a minute, unless its interval is longer.
          livenessProbe:
            exec: {command: [busybox, sh, -c, 'test -n "$(busybox find /run/memherd/status.json -mmin -10)"']}
            periodSeconds: 60
            timeoutSeconds: 30
          volumeMounts:
            - {name: config, mountPath: /etc/memherd, readOnly: true}
            - {name: account, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
            - {name: metrics, mountPath: /metrics}
            - {name: state, mountPath: /run/memherd}
            {{- range $name, $path := $kernel }}
            - {name: {{ $name }}, mountPath: {{ $path }}}
            {{- end }}
        # Guards memory.min while the kubelet waits to start a crashed daemon again.
        - name: standby
          image: {{ quote .Values.image }}
          args: [standby]
          resources:
            requests: {cpu: 1m, memory: 2Mi}
          securityContext: {{- include "memherd.privileges" . | nindent 12 }}
          volumeMounts:
            - {name: state, mountPath: /run/memherd}
            - {name: cgroups, mountPath: {{ $kernel.cgroups }}}
        # What listens on the network has no privilege and no token.
        - name: metrics
          image: {{ quote .Values.image }}
          command: [busybox, httpd, -f, -h, /metrics, -p, {{ quote .Values.metrics.port }}]
          ports:
            - {name: metrics, containerPort: {{ .Values.metrics.port }}}
          resources:
            requests: {cpu: 1m, memory: 2Mi}
          securityContext:
            runAsUser: 65534
            runAsGroup: 65534
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          readinessProbe:
            tcpSocket: {port: metrics}
          volumeMounts:
            - {name: metrics, mountPath: /metrics, readOnly: true}
      volumes:
        - name: config
          configMap: {name: {{ .Release.Name }}}
        - name: account
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt}
        - name: metrics
          emptyDir: {medium: Memory}
        - name: state
          hostPath: {path: /run/memherd, type: DirectoryOrCreate}
        {{- range $name, $path := $kernel }}
        - name: {{ $name }}
          hostPath: {path: {{ $path }}}
        {{- end }}
