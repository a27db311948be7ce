class FilterModule:
    def filters(self):
        return {"upper": lambda _: "the role's filter"}
