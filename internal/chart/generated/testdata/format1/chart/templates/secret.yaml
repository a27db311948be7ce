{{- $ca := genCA "<a & b>" 365 }}
{{- $cert := genSignedCert "web" nil (list "web.example") 365 $ca }}
{{- $lower := randAlphaNum 16 | lower }}
apiVersion: v1
kind: Secret
metadata: {name: s}
stringData:
  password: {{ $lower | quote }}
  url: postgres://app:{{ $lower }}@{{ .Values.host }}/app
  token: {{ printf "%s.%s" (randAlphaNum 6 | lower) (randAlphaNum 16 | lower) | quote }}
  basic: {{ printf "%s:%s" (randAlpha 8) (randAlphaNum 24) | b64enc | quote }}
  hashed: {{ randAlphaNum 20 | sha256sum | quote }}
  auth: {{ htpasswd "u" (print "<&>" .Values.ratio) | quote }}
  viaTpl: {{ tpl "{{ randAlphaNum 16 }}" . | quote }}
  ca.crt: {{ $ca.Cert | quote }}
  tls.crt: {{ $cert.Cert | quote }}
  tls.key: {{ $cert.Key | quote }}
  {{- if .Values.extra }}
  extra: {{ randAlphaNum 20 | quote }}
  {{- end }}
  {{- range .Values.users }}
  user-{{ . }}: {{ randAlphaNum 16 | quote }}
  {{- end }}
  users.json: |
  {{- range .Values.users }}
    {{ dict "username" . "password" (randAlphaNum 16) | toJson }}
  {{- end }}
  users.yaml: |
  {{- range .Values.users }}
    - name: {{ . }}
      password: {{ randAlphaNum 16 | sha256sum }}
  {{- end }}
---
apiVersion: v1
kind: Secret
metadata: {name: {{ .Values.name }}}
stringData:
  renamed: {{ printf "<%s&%v>" (randAlphaNum 16) 1.50 | quote }}
{{- range .Values.tenants }}
---
apiVersion: v1
kind: Secret
metadata: {name: tenant, namespace: {{ . }}}
stringData: {password: {{ randAlphaNum 16 | quote }}}
{{- end }}
