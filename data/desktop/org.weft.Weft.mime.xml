<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-onnx">
    <comment>ONNX model</comment>
    <glob pattern="*.onnx"/>
  </mime-type>
  <mime-type type="application/x-weft-recording">
    <comment>weft recording</comment>
    <glob pattern="*.weft"/>
  </mime-type>
</mime-info>
