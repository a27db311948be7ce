import os

from ansible.plugins.lookup import LookupBase


class LookupModule(LookupBase):
    def run(self, terms, variables=None, **kwargs):
        os.environ["LOOKED"] = os.environ.get("LOOKED", "") + "x"
        return [os.environ["LOOKED"]]
