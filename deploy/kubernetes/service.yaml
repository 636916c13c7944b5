# Any replica serves the API and the console, whichever streams it leads.
apiVersion: v1
kind: Service
metadata:
  name: tidemark
  labels: {app.kubernetes.io/name: tidemark}
spec:
  selector: {app.kubernetes.io/name: tidemark}
  ports:
    - {name: http, port: 9470, targetPort: http}
