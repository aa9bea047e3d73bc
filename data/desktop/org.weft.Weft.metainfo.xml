<?xml version="1.0" encoding="UTF-8"?>
<component type="desktop-application">
  <id>org.weft.Weft</id>
  <name>weft</name>
  <summary>See an ONNX model, and see it run</summary>
  <metadata_license>MIT</metadata_license>
  <project_license>MIT</project_license>
  <description>
    <p>
      weft draws a model at every stage of its compilation, runs or trains it on the CPU, and shows the time
      and memory that each node takes. A run can be paused, stepped through and replayed in slow motion.
    </p>
  </description>
  <launchable type="desktop-id">org.weft.Weft.desktop</launchable>
  <provides>
    <binary>weft-gui</binary>
    <mediatype>application/x-onnx</mediatype>
    <mediatype>application/x-weft-recording</mediatype>
  </provides>
  <content_rating type="oars-1.1"/>
</component>
