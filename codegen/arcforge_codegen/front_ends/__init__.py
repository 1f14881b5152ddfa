"""Front ends: each is one module that describes it and one template folder that holds its C."""
