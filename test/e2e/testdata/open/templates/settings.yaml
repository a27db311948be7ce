{{- if or (ne .Values.colour "red") (ne .Values.dialect "en") }}{{ fail "only red and en will do" }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Values.namespaceOverride | default .Release.Namespace | quote }}
data:
  colour: {{ tpl .Values.colour . }}
  dialect: {{ .Values.dialect }}
  greeting: "{{ .Values.greeting }}"
  {{- with .Values.banner }}
  {{- if .enabled }}
  banner: {{ tpl .text $ | quote }}
  {{- end }}
  {{- end }}
