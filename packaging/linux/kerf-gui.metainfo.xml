<?xml version="1.0" encoding="UTF-8"?>
<component type="desktop-application">
  <id>kerf-gui.desktop</id>
  <metadata_license>CC0-1.0</metadata_license>
  <name>Kerf</name>
  <summary>View, cut, profile and export neural nets</summary>
  <description>
    <p>
      Kerf opens a Caffe2 or ONNX net and shows every shape. It shows how the net is cut across devices and why, lets
      you tune the cut on the picture, times each op, and exports a verified, optimized net.
    </p>
  </description>
  <launchable type="desktop-id">kerf-gui.desktop</launchable>
  <provides>
    <binary>kerf-gui</binary>
    <mediatype>application/x-onnx</mediatype>
  </provides>
  <content_rating type="oars-1.1"/>
</component>
