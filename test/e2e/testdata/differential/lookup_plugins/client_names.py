from ansible.plugins.lookup import LookupBase
from kubernetes import client


class LookupModule(LookupBase):
    def run(self, terms, variables=None, **kwargs):
        reached = (client.V1Pod, client.models.v1_secret.V1Secret, client.api.AppsV1Api)
        listed = [name for name in dir(client) if name.startswith("V1Pod")]
        return [f"{[each.__name__ for each in reached]} {listed} {hasattr(client, 'V1Nothing')}"]
