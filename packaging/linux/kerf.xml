<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-onnx">
    <comment>ONNX model</comment>
    <glob pattern="*.onnx"/>
  </mime-type>
  <mime-type type="application/x-caffe2-net">
    <comment>Caffe2 net</comment>
    <glob pattern="*predict_net.pb"/>
    <glob pattern="*predict_net.pbtxt"/>
  </mime-type>
  <mime-type type="application/x-kerf-plan">
    <comment>Kerf plan</comment>
    <sub-class-of type="text/plain"/>
    <glob pattern="*.kerf"/>
  </mime-type>
</mime-info>
