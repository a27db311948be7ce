{{ include "library.role" . }}
