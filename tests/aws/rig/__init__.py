"""The deployed system on loopback: template.yaml on moto, with its functions under awslambdaric."""
