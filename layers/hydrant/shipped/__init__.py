"""The plug-ins that come with Hydrant. They are off by default, and import only `hydrant.plugin`."""
