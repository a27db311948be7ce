users: [ann, bob]
